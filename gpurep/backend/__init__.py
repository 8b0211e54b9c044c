"""Chooses the CPU or the GPU. No code above this folder knows which is there."""

from gpurep.backend.choice import Backend, available_threads, find_gpu, resolve, thread_limit

__all__ = ["Backend", "available_threads", "find_gpu", "resolve", "thread_limit"]
