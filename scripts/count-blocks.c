/* A qemu plugin that counts how often each block of instructions runs.
 *
 * A system call whose first argument is MARK ends a stretch: its blocks are written to standard
 * error as "block RUNS INSTRUCTIONS HEX", followed by "mark". Debian does not ship the plugin header,
 * so the few functions of version 1 that are needed are declared here. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MARK 1234567890

size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
size_t qemu_plugin_insn_size(const void *instruction);
const unsigned char *qemu_plugin_insn_data(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int add, void *counter, uint64_t step);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);

int qemu_plugin_version = 1;

static struct Block {
    struct Block *next;
    uint64_t runs;
    size_t instructions;
    char hex[];
} *blocks;

static void translated(uint64_t id, void *code) {
    size_t count = qemu_plugin_tb_n_insns(code);
    struct Block *block = calloc(1, sizeof *block + 30 * count + 1); /* at most 15 bytes each */
    char *end = block->hex;
    for (size_t i = 0; i < count; i++) {
        void *instruction = qemu_plugin_tb_get_insn(code, i);
        for (size_t j = 0; j < qemu_plugin_insn_size(instruction); j++)
            end += sprintf(end, "%02x", qemu_plugin_insn_data(instruction)[j]);
    }
    block->instructions = count, block->next = blocks, blocks = block;
    qemu_plugin_register_vcpu_tb_exec_inline(code, 0, &block->runs, 1);
}

static void called(uint64_t id, unsigned cpu, int64_t number, uint64_t first) {
    if (first != MARK) return;
    for (struct Block *b = blocks; b; b->runs = 0, b = b->next)
        if (b->runs) fprintf(stderr, "block %lu %zu %s\n", b->runs, b->instructions, b->hex);
    fputs("mark\n", stderr);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
