"""What is stored between runs: its encoding, its files, and how it is opened after a change."""

from streamapp.state.encoding import State, decode_state, encode_state

__all__ = ["State", "decode_state", "encode_state"]
