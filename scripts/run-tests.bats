#!/usr/bin/env bats
# What scripts/run-tests makes of programs that run no test.

bats_require_minimum_version 1.5.0

# program NAME LINE: makes one that prints the line.
program() {
    printf '#!/bin/sh\necho "%s"\n' "$2" >"test/$1"
    chmod +x "test/$1"
}

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir test
    program good '[       OK ] a'
    program empty '[ LEFT OUT ] b'
}

@test "a program that runs no test fails" {
    run -1 "$BATS_TEST_DIRNAME/run-tests" ./test/good ./test/empty
    [[ ${lines[-1]} == '1 passed, 1 failed' ]]
}

@test "unless the list leaves all of them out, and then they count as neither" {
    echo 'empty b the reason' >list
    run -0 "$BATS_TEST_DIRNAME/run-tests" --leave-out list ./test/good ./test/empty
    [[ $output == *'not run: b: the reason'* && ${lines[-1]} == '1 passed, 0 failed' ]]
}
