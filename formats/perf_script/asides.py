"""What perf prints besides samples and frames: its messages, and the further fields of `-F`."""

from __future__ import annotations

import re

_LOSS = re.compile(
    rb"Processed \d+ (?:events|samples) and lost |AUX data (?:lost|had gaps|detected collision)"
    rb"|Found (?:\d+ unknown events|invalid callchains)!|\d+ unprocessable samples"
    rb"|\d+ samples with id not present|\d+ \w+ trace errors|\w+ trace error type \d"
    rb"|LOST \d+ events!|0x[0-9a-f]+ \[0x[0-9a-f]+\]: failed to process type"
)
_REMARK = re.compile(
    rb"(?:Warning|WARNING|Error):(?:$| )|\[ perf \w+: |[Ff]ailed to open |[Nn]o symbols found in "
    rb"|.*, continuing without symbols$|\S+ with build id \w+ not found"
    rb"|BFD: |(?:\S*/)?addr2line(?::| \S+:| configuration)"
    rb"|\S+ was updated \(is prelink enabled|\S+ \S+: could not read first record"
    rb"|Check IO/CPU overload|Are you running a KVM guest|Do you have a KVM guest"
    rb"|Reloading kvm_intel module|will reduce the gaps to only|Is this an older tool"
    rb"|(?:If that is not the case, c|C)onsider reporting to |\d+ out of \d+ events were discarded"
    rb"|\d+ out of order events|\d+ map information files|not processed, if there are samples"
    rb"|will not be resolved, you may|threads by running with -v|to a file\.$"
    rb"|The time limit to process proc map|Increase it by --proc-map-timeout"
    rb"|Kernel address maps \(|Check /proc/sys/kernel/kptr_restrict|As no suitable kallsyms"
    rb"|If some relocation was applied|Samples in kernel modules can't|can't be resolved\.$"
)
_MESSAGE_ENDS = (b"Warning:", b", continuing without symbols", b"a debug package?")
_FIELD = (
    rb" (?:ABI:\d+ |ilen: \d|insn:(?: |$)|\t IPC: \d)"
    rb"| \S+/[MP-]N?/[X-]/[A-]/\d"  # a branch stack
)
_ADDRESS_AND_PAGES = rb"(?= +\S)(?:[ 0-9a-f]{15}[0-9a-f])?(?: (?:\d+[BKMG]|N/A)){0,2}\s*$"
_FIELDS_LINE = re.compile(
    rb" *?(?:%b)| +\w{2,6}:0x[0-9a-f]+ | => |%b" % (_FIELD, _ADDRESS_AND_PAGES)
)
_LAST_FIELDS = re.compile(rb"%b|(?<=[)\d])%b" % (_FIELD, _ADDRESS_AND_PAGES))
_LISTING = re.compile(
    rb"\t[0-9a-f]{16}\t|\t(?![0-9a-f]+ )\S.*:(?:\t.*)?\s*$"
    rb"|\t(?:block|cannot|brstack|mismatch|\.{3}) "
    rb"| +BPF (?:output|string): | {18}[0-9a-f]{4}: "
)


def is_message(line: bytes) -> bool:
    text = line.strip()
    return bool(_LOSS.match(text) or _REMARK.match(text))


def tells_of_loss(message: bytes) -> bool:
    return _LOSS.match(message) is not None


def ends_in_message(line: bytes) -> bool:
    """Standard output is buffered and standard error is not, so `2>&1` can cut into a line."""
    return line.rstrip().endswith(_MESSAGE_ENDS)


def is_fields(line: bytes) -> bool:
    """After a call chain, further fields stand where the blank line would."""
    return _FIELDS_LINE.match(line) is not None


def is_listing(line: bytes) -> bool:
    """Of `-F +brstackinsn` or `-F +bpf-output`, which take many lines."""
    return _LISTING.match(line) is not None


def without_fields(text: bytes) -> bytes:
    """Without a call chain, further fields follow the frame or its source line."""
    found = _LAST_FIELDS.search(text)
    return text[: found.start()].rstrip() if found else text
