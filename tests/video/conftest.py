from tests.video.films import own_cache  # noqa: F401
