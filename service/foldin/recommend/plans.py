"""What a request asks for, once its placement and its cursor have been read."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.memory.placements import Variant, variants_of
from foldin.recommend.filters import Filters
from foldin.results.list_ids import MARK_BYTES, Origin, mark
from foldin.schemas.list_options import ArrangingOptions, FilterOptions, RankingOptions, SimilarOptions
from foldin.store.ids import Keys, id_hash
from foldin.store.placements import PlacementRow
from foldin_core.arrays import NO_ROWS

_RULES = {*FilterOptions.model_fields, "boost", "limit_per"}
"""A request's own add to a placement's, and are read in the caller's view."""
_JOINED = {"exclude", "items", "pin"}
_REPLACED = RankingOptions.model_fields.keys() - _RULES - _JOINED
_LONGEST_CURSOR = 2000


class Plan(NamedTuple):
    options: RankingOptions
    rules: list[tuple[ArrangingOptions, View | None]]
    """Where to read `_RULES`, each with the view that it has; None for a placement's."""
    view: View
    variant: Variant | None
    active: ActiveModel | None
    user_id: str | None
    user_hash: int | None
    earlier: Keys
    """What the pages before this one held."""

    @classmethod
    async def of(
        cls, memory: Memory, asked: SimilarOptions, user_id: str | None, view: View, draft: Variant | None
    ) -> "Plan":
        user_hash, active = id_hash(user_id) if user_id else None, memory.active_model
        variant = memory.placements.variant_for(asked.placement, user_hash) if asked.placement else draft
        rules: list[tuple[ArrangingOptions, View | None]] = [(asked, view)]
        if variant is None:
            options = asked if isinstance(asked, RankingOptions) else _over(_DEFAULTS, asked)
        else:
            if asked.pin and variant.options.limit_per and not view.shows_hidden:
                raise FoldinError("forbidden", "pin: in a placement with limit_per, it needs a server key.")
            options = _over(variant.options, asked)
            rules = [(variant.options, None), *(rules if asked.model_fields_set & _RULES else ())]
            if variant.options.model_version:
                active = await memory.model(variant.options.model_version)
        if asked.cursor and options.offset:
            options = options.model_copy(update={"offset": 0})
        return cls(
            options, rules, view, variant, active, user_id, user_hash, _read_cursor(asked.cursor, memory.state.secret)
        )

    @property
    def at(self) -> int:
        """The moment that the list is for, in Unix seconds."""
        return (clock.now() if self.options.at is None else self.options.at) // clock.SECOND

    def origin(self) -> Origin:
        comparison, number = self.variant[1:3] if self.variant else (0, 0)
        version = self.active.version.version if self.active else 0
        return Origin(comparison, number, version, clock.now(), self.user_id is not None)

    def next_cursor(self, keys: Keys, secret: str) -> str | None:
        """``keys`` run from the end of the earlier pages to the end of this one."""
        if len(keys) < self.options.offset + self.options.n or len(self.earlier) + len(keys) > _LONGEST_CURSOR:
            return None
        packed = self.earlier.tobytes() + keys.tobytes()
        return urlsafe_b64encode(mark(secret, packed, b"cursor") + packed).decode().rstrip("=")


_DEFAULTS = RankingOptions()


def _over(stored: RankingOptions, asked: SimilarOptions) -> RankingOptions:
    given = {name: getattr(asked, name) for name in asked.model_fields_set & _REPLACED}
    given |= {name: getattr(stored, name) + getattr(asked, name) for name in asked.model_fields_set & _JOINED}
    return stored.model_copy(update=given) if given else stored


def _read_cursor(cursor: str | None, secret: str) -> Keys:
    if not cursor:
        return NO_ROWS
    with suppress(ValueError):
        raw = urlsafe_b64decode(cursor + "==")
        if hmac.compare_digest(raw[:MARK_BYTES], mark(secret, raw[MARK_BYTES:], b"cursor")):
            return np.frombuffer(raw[MARK_BYTES:], np.int32)
    raise FoldinError("invalid_request", "cursor: pass the `next` of an answer as it is.")


def check_only_seen(options: RankingOptions) -> None:
    if options.only_seen and not options.include_seen:
        raise FoldinError("invalid_request", "only_seen needs include_seen, such as purchase.")


async def check_options(memory: Memory, options: RankingOptions) -> None:
    """Refuse those that name a field or a type of event that does not exist."""
    filters = Filters(memory.catalogue, EVERYTHING, [0])
    await filters.of_options(options)
    await filters.boosts(options)
    await filters.limits(options)
    memory.event_types.included(options.include_seen)
    check_only_seen(options)


async def check_placement(memory: Memory, row: PlacementRow) -> None:
    try:
        variants = variants_of(row)
    except ValidationError as error:
        raise FoldinError(
            "invalid_request", f"variants: {error.errors()[0]['msg'].removeprefix('Value error, ')}."
        ) from None
    for variant in variants:
        try:
            await check_options(memory, variant.options)
        except FoldinError as error:
            raise FoldinError(
                error.code, f"{f'In the variant {variant.name}, ' if variant.name else ''}{error.detail}"
            ) from None
