"""The tools around haloapp: haloplot and halostudy."""

__version__ = "1.0.0"
