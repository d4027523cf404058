"""Enumerated setting values. The member values are stored in run.json and must not change."""

from enum import StrEnum


class DistributionType(StrEnum):
    """The network's output type, which determines the TD loss."""

    IQN = "iqn"
    HUBER = "huber"
    MSE = "mse"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class TimestampPosition(StrEnum):
    """The end of a bar's period that its timestamp marks."""

    START = "start"
    END = "end"
