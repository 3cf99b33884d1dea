def sentences(results: dict) -> list[str]:
    return []
