"""What an import may be told, by the command or the route."""

from pydantic import Field

from foldin import ingest
from foldin.errors import FoldinError
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import Options
from foldin.times import DateOrder


class ImportOptions(Options):
    columns: str | None = Field(None, description="Like `user_id=CustomerID,item_id=2`: header names or positions.")
    type: str | None = Field(None, description="The event type, for a file without such a column.")
    types: str | None = Field(None, description="Like `addtocart=cart,search=`. An empty type is left out.")
    user: PathId | None = Field(None, description="Whose feedback a file with no column of users is.")
    zeros: ingest.Zeros | None = Field(None, description="Whether ratings of 0 are ratings, views or to be skipped.")
    header: bool = Field(False, description="The first row names the columns, though it looks like data.")
    encoding: str | None = Field(None, description="Overrides the detected one.")
    date_order: DateOrder | None = Field(None, description="For dates like 01/02/2024.")
    strict: bool = Field(False, description="Store nothing if any row is bad.")
    sync: bool = Field(
        False, description="For a feed of all items: hide those that it lacks, and show those that return."
    )
    force: bool = Field(False, description="Sync even if that hides over half of the items.")
    dry_run: bool = Field(False, description="Report, and store nothing.")

    def read_options(self) -> ingest.ReadOptions:
        given = self.model_dump(exclude={"type"})
        given |= {name: parse_pairs(given[name], name) for name in ("columns", "types")}
        return ingest.ReadOptions(**given, event_type=self.type)


def parse_pairs(text: str | None, option: str) -> dict[str, str]:
    """Turn ``user_id=CustomerID,item_id=2`` into a mapping."""
    pairs: dict[str, str] = {}
    for pair in filter(str.strip, (text or "").split(",")):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals or name in pairs:
            example = "user_id=CustomerID,item_id=2" if option == "columns" else "addtocart=cart,search="
            raise FoldinError("invalid_request", f"{option}: cannot use {pair!r}. Name each once, as in {example}.")
        pairs[name] = value
    return pairs
