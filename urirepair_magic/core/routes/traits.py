"""What the core needs to know of a route beside its schemas. It asks these, and never looks at a URI's scheme."""

from collections.abc import Callable, Mapping
from typing import Any

IF_LARGE = "if large"


class Traits:
    """The defaults are those of a person's own function. A pack sets others with `@builtin` or as `conventions`."""

    is_user_code = True
    """Whether it is a person's function, whose code, globals and opened files have to be watched."""
    is_transparent = False
    """Whether it says what it reads and writes, hands on only what it is given, and fails in our own wording."""
    is_remote = False
    """Whether another program answers it, so that nothing of what it reads can be watched."""

    asks_model = False
    """Whether it only asks a model, which changes nothing. A plan may not choose its `model`."""
    only_logs = False
    is_filler = False
    """Whether it looks at nothing and sends nothing, so that it can only pretend to do another step's work."""
    is_harmless_twice = False
    """Whether it only logs, or replaces the note or the file that it names."""
    is_granted_by_default = False
    stays_local = False
    """Whether it reads this machine, and so never goes to an executor's workers."""
    reads_system = False
    """Whether its answer is a fact of the running system, which the cache must not keep."""

    reads_files: tuple[str, ...] = ()
    """The fields that name a file to read."""
    writes_file: str | None = None
    """The field that names the file which it replaces."""
    lists_files: str | None = None
    """The field with the pattern of the files whose names it gives."""
    database_field: str | None = None
    """The field that may hold a connection, or name a file, in which it then runs a query."""
    lazy_field: str | None = None
    """The field that is filled with `IF_LARGE` where only routes that take handles read the step's result."""
    takes_handles = False
    """Whether a handle, which stands for a table that has not been loaded, serves it as well as a frame."""
    template_field: str | None = None
    """The field whose {slots} it fills to make its result."""
    sql_field = "sql"
    """The field that holds SQL, if it has one of that name."""
    code_field: str | None = None
    """The field that holds Python, which it runs with the person's rights."""
    code_faults: Callable[..., list[Any]] | None = None
    """For the check: takes the code, and the names of the fields, variables and steps. Gives `StepError`s."""

    fields_of: Callable[[dict[str, Any], Mapping[str, Any]], dict[str, Any]] | None = None
    """If its fields depend on its payload: takes the declared schema and the payload, and gives the real schema."""
    foresee: Callable[..., Any] | None = None
    """A method for the dry run: takes the payload, and gives a few rows of the result, or `UNKNOWN`."""
    estimate: Callable[..., dict[str, Any]] | None = None
    """A method for a model's step: takes the payload of each call, and whether they are items. Asks nobody."""
