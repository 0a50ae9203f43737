"""Run by gdb: at each t_ function and PROBE line of $SOURCE, prints what gdb can read, as JSON."""

import json
import os
import re

import gdb

LIBRARY = re.compile(r"std::|alloc::|core::|runtime\.")
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR)


def text_at(address, length):
    if length > 200:
        raise gdb.error("not a string")
    data = bytes(gdb.selected_inferior().read_memory(address, length)) if length else b""
    return data.decode().replace("\0", "\\x00")


def first_pointer(value):
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
        return value
    names = [field.name for field in value.type.fields()]
    return first_pointer(value[next(n for n in ("buf", "inner", "ptr", "pointer") if n in names)])


def contents(value, name):
    """A string or a list, or None for any other type."""
    printer = gdb.default_visualizer(value) if name.startswith("std::") else None
    if printer and name.startswith(("std::__cxx11::basic_string<", "std::basic_string_view<")):
        text = printer.to_string()
        return text_at(text.address, text.length)
    if printer and name.startswith("std::vector<"):
        return [int(element) for _, element in printer.children()]
    if name == "alloc::string::String":
        return text_at(int(first_pointer(value["vec"])), int(value["vec"]["len"]))
    if name.startswith("alloc::vec::Vec<"):
        data = first_pointer(value).cast(value.type.template_argument(0).pointer())
        return [int(data[i]) for i in range(int(value["len"]))]
    for start, data, length in (("&str", "data_ptr", "length"), ("string", "str", "len")):
        if name == start:
            return text_at(int(value[data]), int(value[length]))
    for start, data, length in (("&[", "data_ptr", "length"), ("[]", "array", "len")):
        if name.startswith(start):
            return [int(value[data][i]) for i in range(min(int(value[length]), 200))]
    return None


def member_names(struct):
    for field in struct.fields():
        if field.is_base_class:
            yield from member_names(field.type)
        elif field.name and not field.artificial:
            yield field.name


def flatten(path, read, values, depth=0):
    try:
        value = read()
        kind = value.type.strip_typedefs()
        is_reference = kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
        if kind.code == gdb.TYPE_CODE_PTR or is_reference:
            is_reference = is_reference or (kind.name or "").startswith("&")
            if is_reference or kind.target().strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
                flatten(path, value.referenced_value, values, depth)
        elif kind.code in INTEGERS:
            values[path] = int(value)
        elif kind.code == gdb.TYPE_CODE_ENUM:
            int(value)
            values[path] = str(value).split("::")[-1]
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            flatten(f"{path}[1]", lambda: value[1], values, depth + 1)
        elif kind.code == gdb.TYPE_CODE_STRUCT:
            name = kind.unqualified().name or ""
            if contents(value, name) is not None:
                values[path] = contents(value, name)
            elif depth < 2 and not LIBRARY.match(name):
                for member in set(member_names(kind)):
                    flatten(f"{path}.{member}", lambda: value[member], values, depth + 1)
    except (gdb.error, UnicodeDecodeError):
        pass


class Probe(gdb.Breakpoint):
    def __init__(self, location, name):
        super().__init__(location)
        self.name, self.last = name, None

    def stop(self):
        frame = gdb.selected_frame()
        block, values = frame.block(), {}
        while block and not block.is_static:
            for symbol in block:
                is_wanted = symbol.is_argument or (symbol.is_variable and ":" in self.name)
                if is_wanted and re.fullmatch(r"[a-z]\w*", symbol.name):
                    flatten(symbol.name, lambda: frame.read_var(symbol.name), values)
            block = None if block.function else block.superblock
        # gdb stops again in a Go function that starts over, once its stack has grown.
        if values != self.last or not source.endswith(".go") or ":" in self.name:
            print("ANSWER", json.dumps({"probe": self.name, "values": values}))
        self.last = values
        return False


source = os.environ["SOURCE"]
with open(source) as lines:
    for number, line in enumerate(lines, 1):
        place = f"{os.path.basename(source)}:{number}"
        defined = re.search(r"(?:OUT_OF_LINE|fn|func) .*?\b(t_\w+)\(", line)
        if defined:
            prefix = {".cc": "", ".rs": "shop::", ".go": "main."}[os.path.splitext(source)[1]]
            receiver = "(*Server)." if line.startswith("func (") else ""
            Probe(f"'{prefix}{receiver}{defined[1]}'", defined[1])
        if line.endswith("// PROBE\n"):
            Probe(place, place)
gdb.execute("run")
