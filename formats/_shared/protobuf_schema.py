"""Message classes for the protobuf library, from field numbers and with no compiler."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_VARIABLE_LENGTH = (_Field.TYPE_MESSAGE, _Field.TYPE_BYTES, _Field.TYPE_STRING)


def messages(schema: str) -> dict[str, Any]:
    """Each message is like `Sample: id=1 uint64, labels=3 repeated Label`; indent to go on.

    Declare text as `bytes`: real files hold stray bytes, which a `string` would refuse.
    """
    file = descriptor_pb2.FileDescriptorProto(name="schema", syntax="proto2")
    for definition in schema.strip().replace("\n ", " ").splitlines():
        name, _, fields = definition.partition(":")
        message = file.message_type.add(name=name)
        for declaration in fields.split(","):
            field_name, number, *repeated, kind = declaration.replace("=", " ").split()
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind.islower():
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            if repeated and field.type not in _VARIABLE_LENGTH:
                field.options.packed = True
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(descriptor)
        for name, descriptor in described.message_types_by_name.items()
    }
