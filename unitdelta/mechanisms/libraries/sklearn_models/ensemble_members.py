"""Read the models inside an ensemble or wrapper, which may come from any library."""

from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Anatomy
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.type_aliases import UserModel
from unitdelta.mechanisms.output import Output


def adapt_member(model: UserModel) -> Estimator:
    """Wrap a member in its library's adapter. Raises Opaque if it has none."""
    member = libraries.adapt(model)
    if member is None:
        raise Opaque(f"holds a {type(model).__name__}, which can only be called")
    return member


def member_anatomy(member: Estimator, column: int | None, *, on_margin: bool = False) -> Anatomy:
    """The anatomy of a member's score for the class at `column`, or of a regressor's value."""
    output = Output(
        class_position=column, margin=on_margin or member.gives_margin, link=member.link
    )
    return member.anatomy(output)
