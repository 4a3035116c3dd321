"""Small sentencepiece models written piece by piece, for cases that no trainer produces."""

from itertools import product

from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

Piece = ModelProto.SentencePiece


def model_of(
    kind, pieces, *, symbols=(), unused=(), rules=None, suffix=False, byte_fallback=False, **flags
):
    """`pieces` maps text to score; `rules` is a table or a built-in's name; `flags` are the
    normalizer's."""
    proto = ModelProto()
    proto.trainer_spec.model_type = TrainerSpec.ModelType.Value(kind.upper())
    proto.trainer_spec.treat_whitespace_as_suffix = suffix
    proto.trainer_spec.byte_fallback = byte_fallback
    proto.pieces.add(piece="<unk>", type=Piece.UNKNOWN)
    proto.pieces.add(piece="<s>", type=Piece.CONTROL)
    proto.pieces.add(piece="</s>", type=Piece.CONTROL)
    for byte in range(256 * byte_fallback):
        proto.pieces.add(piece=f"<0x{byte:02X}>", type=Piece.BYTE)
    for text in symbols:
        proto.pieces.add(piece=text, type=Piece.USER_DEFINED)
    for text, score in pieces.items():
        if text not in symbols:
            piece_type = Piece.UNUSED if text in unused else Piece.NORMAL
            proto.pieces.add(piece=text, score=score, type=piece_type)
    proto.normalizer_spec.name = "test"
    if rules:
        proto.normalizer_spec.precompiled_charsmap = compiled(rules)
    for name, value in flags.items():
        setattr(proto.normalizer_spec, name, value)
    return proto.SerializeToString()


def compiled(rules):
    given = {"rule_name": rules} if isinstance(rules, str) else {"norm_map": list(rules.items())}
    model = ModelProto.FromString(SentencePieceNormalizer(**given).serialized_model_proto())
    return model.normalizer_spec.precompiled_charsmap


def every_text(alphabet, longest):
    return ["".join(t) for size in range(longest + 1) for t in product(alphabet, repeat=size)]
