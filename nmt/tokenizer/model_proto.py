"""Describes the list of pieces in a SentencePiece model. Protobuf carries all other fields along unread.

SentencePiece's own description is generated code, which refuses any protobuf older than the one that made it.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

CONTROL = 3
"""SentencePiece never cuts text into a piece of this type."""
_DESCRIPTION = """
name: "pieces.proto"
message_type {
  name: "Piece"
  field { name: "piece" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "score" number: 2 label: LABEL_OPTIONAL type: TYPE_FLOAT }
  field { name: "type" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 }
}
message_type {
  name: "Model"
  field { name: "pieces" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Piece" }
}
"""
_FILE = text_format.Parse(_DESCRIPTION, descriptor_pb2.FileDescriptorProto())
ModelProto: Any = message_factory.GetMessages([_FILE])["Model"]
