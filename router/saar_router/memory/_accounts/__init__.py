"""What each caller has spent, reserved and sent lately, over all routers."""
