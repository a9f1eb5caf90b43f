#!/usr/bin/env bats
# scripts/download and the release sources, against a web server on loopback.

bats_require_minimum_version 1.5.0

setup() {
    source "$BATS_TEST_DIRNAME/common.sh"
    source "$BATS_TEST_DIRNAME/sources.sh"
    cd "$BATS_TEST_TMPDIR" || return
    mkdir site out
    printf '#!/bin/sh\necho genuine\n' >site/tool
    sum=$(sha256sum <site/tool | cut -d ' ' -f 1)

    local port
    port=$(free_port 18080)
    busybox httpd -f -p "127.0.0.1:$port" -h site 3>&- &
    server=$!
    retry 10 listening "$port"
    site=http://127.0.0.1:$port
    export no_proxy=127.0.0.1
    PATH=$BATS_TEST_DIRNAME:$PATH
}

teardown() {
    kill "$server"
}

@test "download: a file with the pinned sum is kept" {
    download "$site/tool" "$sum" out/tool
    cmp site/tool out/tool
}

@test "download: a published sum may stand alone, or before the file's name" {
    printf %s "$sum" >site/bare.sha256
    (cd site && sha256sum tool >named.sha256)
    download "$site/tool" "$site/bare.sha256" out/first
    download "$site/tool" "$site/named.sha256" out/second
    cmp site/tool out/first
    cmp site/tool out/second
}

@test "download: a changed file is refused, and the old copy stays" {
    echo old >out/tool
    echo changed >>site/tool
    run -1 download "$site/tool" "$sum" out/tool
    [[ $output == *"not $sum"* ]]
    [[ $(cat out/*) == old ]]
}

@test "download: a missing file, or a missing or senseless sum, leaves nothing" {
    echo '<html>' >site/page
    run -1 download "$site/absent" "$sum" out/tool
    [[ $output == *"cannot download $site/absent"* ]]
    run -1 download "$site/tool" "$site/absent" out/tool
    [[ $output == *"cannot download $site/absent"* ]]
    run -1 download "$site/tool" "$site/page" out/tool
    [[ $output == *"gives no SHA-256 sum"* ]]
    [[ -z $(ls -A out) ]]
}

@test "download: a release's program runs, whether it came bare or in an archive" {
    into=$PWD/out/bare from_release_program tool "$site/tool" "$sum"
    [[ $(out/bare/bin/tool) == genuine ]]

    install -D site/tool linux-amd64/tool
    tar -czf site/tool.tar.gz linux-amd64
    sha256sum site/tool.tar.gz >site/tool.tar.gz.sha256
    into=$PWD/out/packed from_release_archive "$site/tool.tar.gz" "$site/tool.tar.gz.sha256"
    [[ $(out/packed/bin/tool) == genuine ]]
}
