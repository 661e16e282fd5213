"""What differs between the commands: how rows pair, and which game they play."""

from unitdelta.commands.attribute import Attribute
from unitdelta.commands.causal import Causal
from unitdelta.commands.explain import Explain
from unitdelta.commands.series import Series

COMMANDS: dict[str, type[Attribute]] = {
    "attribute": Attribute,
    "series": Series,
    "causal": Causal,
    "explain": Explain,
}
