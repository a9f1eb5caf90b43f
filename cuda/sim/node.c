#include "cuda/sim/node.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char root[PATH_MAX];

static int open_node_file(void)
{
    Dl_info library;
    if (!dladdr(root, &library) || !realpath(library.dli_fname, root))
        return -1;

    for (char *slash = strrchr(root, '/'); slash; slash = strrchr(root, '/')) {
        *slash = '\0';
        char path[sizeof root + sizeof SIM_NODE_FILE];
        snprintf(path, sizeof path, "%s" SIM_NODE_FILE, root);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static bool is_visible(const struct sim_card *card)
{
    char path[sizeof root + 32];
    snprintf(path, sizeof path, "%s/dev/nvidia%d", root, card->minor);
    return card->minor >= 0 && card->minor < SIM_MAX_CARDS && access(path, F_OK) == 0;
}

bool sim_node_load(struct sim_node *ret)
{
    int fd = open_node_file();
    if (fd < 0)
        return false;
    struct sim_node node;
    ssize_t length = read(fd, &node, sizeof node);
    close(fd);
    if (length != (ssize_t)sizeof node || node.magic != SIM_NODE_MAGIC ||
        node.card_count > SIM_MAX_CARDS)
        return false;

    *ret = (struct sim_node){.magic = node.magic};
    for (int i = 0; i < node.card_count; i++) {
        node.cards[i].model[sizeof node.cards[i].model - 1] = '\0';
        if (is_visible(&node.cards[i]))
            ret->cards[ret->card_count++] = node.cards[i];
    }
    return true;
}

const char *sim_node_root(void)
{
    return root;
}
