"""The routes that give a file's vector, and search by vectors."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from crossview.index.search.request import MAX_EXAMPLES, Like
from crossview.web.routes.search import SearchParameters, search
from crossview.web.schemas import ContentId, Results, Seconds
from crossview.web.services import AppServices, Services

_MAX_COMPONENT = 1e9  # so that a vector's length can be computed in float32

Component = Annotated[float, Field(ge=-_MAX_COMPONENT, le=_MAX_COMPONENT, allow_inf_nan=False)]

router = APIRouter(tags=["search"])


class SearchBody(SearchParameters):
    """A search's parameters, and vectors, which are too long for an address."""

    # A mistyped name would otherwise leave a search with no query, which lists the whole library.
    model_config = ConfigDict(extra="forbid")

    like_vectors: list[list[Component]] = Field(
        [], max_length=MAX_EXAMPLES, description="Vectors of the index's model to search by."
    )

    def has_query(self) -> bool:
        """Tell whether there is more to search by than filters."""
        return super().has_query() or bool(self.like_vectors)

    def examples(self, services: Services) -> list[Like]:
        """Return what `like` names, and the vectors."""
        vectors = [np.array(vector, np.float32) for vector in self.like_vectors]
        return [*super().examples(services), *vectors]


@router.post("/search")
def search_by_body(services: AppServices, body: SearchBody) -> Results:
    """Do the same with the parameters as JSON, which may also hold `like_vectors`."""
    return search(services, body)


@router.get("/media/{id}/vector")
def vector(
    services: AppServices, id: ContentId, time: Annotated[Seconds | None, Query()] = None
) -> list[float]:
    """Return the vector of a photo, or of a video's frame nearest to `time`."""
    hit = services.index.get(id, time)
    return services.index.vectors([hit])[0].tolist()
