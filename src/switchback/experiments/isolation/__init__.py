"""Code that runs inside fits' processes. It imports the standard library alone, and nothing else of Switchback.

This folder is on the PYTHONPATH of every fit, which is why its modules have names that no user's would.
"""
