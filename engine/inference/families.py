"""The one place that decides which family a model belongs to."""

from engine.inference.adapter import Adapter
from engine.inference.local import LocalAdapter
from engine.inference.pooled import PooledHeadAdapter
from engine.inference.tokens import TokensAdapter
from engine.inference.wrapped import WrappedAdapter
from engine.store.card import Card


def family_of(card: Card) -> type[Adapter]:
    spec = card.network
    if spec.is_local:
        return LocalAdapter
    if not spec.has_timm_interface:
        return WrappedAdapter
    return PooledHeadAdapter if card.pooled_head or spec.has_grid else TokensAdapter
