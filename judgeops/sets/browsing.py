from judgeops.sets.opening import summarise_sets

__all__ = ["summarise_sets"]
