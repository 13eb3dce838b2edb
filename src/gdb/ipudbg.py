"""Makes GDB show IPU instructions, which ipudbg decodes, and the symbols of the selected thread's tile."""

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


def follow_thread(*, show_frame: bool = False) -> None:
    """Names the selected thread to ipudbg, and swaps symbols if its tile runs other code."""
    thread = gdb.selected_thread() if gdb.selected_inferior().pid else None
    if thread is None or not thread.is_stopped():
        return
    # Which field holds the remote's thread id depends on GDB's version; the other is zero.
    if "other code" in gdb.execute(f"monitor selected {max(thread.ptid[1:]):x}", to_string=True):
        gdb.execute("sharedlibrary", to_string=True)
        if show_frame:
            gdb.write("This tile runs other code. With its own symbols:\n")
            gdb.execute("frame")


# `thread apply` switches threads with no event, and runs no closing hook if its command fails.
for hook in ("hook-backtrace", "thread hookpost-apply", "thread apply hookpost-all"):
    gdb.execute(f"define {hook}\npython follow_thread()\nend")
gdb.execute("define hookpost-thread\npython follow_thread(show_frame=True)\nend")
gdb.events.before_prompt.connect(lambda *_: follow_thread())
