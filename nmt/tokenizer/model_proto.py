"""Describes the parts of a SentencePiece model that nmt edits. Protobuf carries all other fields along unread.

SentencePiece's own description is generated code, which refuses any protobuf older than the one that made it.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

NORMAL, UNKNOWN_PIECE, CONTROL, USER_DEFINED = 1, 2, 3, 4
"""These are types of piece. Text is never cut into a control piece, and always into a user-defined one."""
UNIGRAM, BPE = 1, 2
"""These are types of model."""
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
  field { name: "trainer_spec" number: 2 label: LABEL_OPTIONAL type: TYPE_BYTES }
  field { name: "normalizer_spec" number: 3 label: LABEL_OPTIONAL type: TYPE_BYTES }
}
message_type {
  name: "Trainer"
  field { name: "model_type" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 default_value: "1" }
}
message_type {
  name: "Normalizer"
  field { name: "precompiled_charsmap" number: 2 label: LABEL_OPTIONAL type: TYPE_BYTES }
}
"""
_FILE = text_format.Parse(_DESCRIPTION, descriptor_pb2.FileDescriptorProto())
_MESSAGES: Any = message_factory.GetMessages([_FILE])
ModelProto, TrainerSpec, NormalizerSpec = (_MESSAGES[name] for name in ("Model", "Trainer", "Normalizer"))
