"""Runs a tree's own Python for pinch, which is at the other end of a pipe.

Every job that needs Python waits for these modules, so they import little, and quote their annotations.
logging, traceback, threading, signal, functools and contextlib would together take as long as the interpreter's own start.
"""
