"""Makes GDB's x/i, disassemble and TUI show IPU instructions, which ipudbg decodes."""

import gdb.disassembler


class IpuDisassembler(gdb.disassembler.Disassembler):
    """Stands in for the i386 disassembler, since ipudbg shows tiles as i386 threads."""

    def __call__(self, info: gdb.disassembler.DisassembleInfo) -> gdb.disassembler.DisassemblerResult:
        words = bytes(info.read_memory(4, 0))
        # Only a bundle, or an instruction with a data word, has this bit set.
        if words[3] & 0x80:
            words += bytes(info.read_memory(4, 4))
        answer = gdb.execute(f"monitor decode {info.address:x} {words.hex()}", to_string=True)
        length, text = answer.strip().split(" ", 1)
        return gdb.disassembler.DisassemblerResult(int(length), text)


# GDB takes an instance here, though its type stubs say a class.
gdb.disassembler.register_disassembler(IpuDisassembler("ipu21"), "i386")  # type: ignore[arg-type]

# A thread on another tile may run other code, and this makes GDB ask for that tile's symbols.
gdb.execute("define hookpost-thread\nsharedlibrary\nend")
