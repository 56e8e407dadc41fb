"""Bounds for numbers that come from outside. msgspec refuses a record that breaks one."""

from typing import Annotated

from msgspec import Meta

LATEST_TIME = 2.0**33

Bytes = Annotated[int, Meta(ge=0, lt=2**62)]
HttpStatus = Annotated[int, Meta(ge=0, le=999)]
Seconds = Annotated[float, Meta(ge=0, lt=LATEST_TIME)]  # a duration, or a time since 1970
