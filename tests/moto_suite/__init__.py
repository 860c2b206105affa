"""Runs moto's own tests with the plugin installed: `python -m tests.moto_suite [pytest arguments]`.

They come from the source distribution of the installed moto, which is downloaded unless MOTO_SOURCE names an
unpacked one. With no path among the arguments, all of its EC2 and Auto Scaling tests run.
"""
