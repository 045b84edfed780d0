"""halostudy compare: is a new study slower than its baseline, where, and why?"""
