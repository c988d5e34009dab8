"""Three routers under faults: do locks hold, do sessions recover, and does spend add up?"""
