"""What keeps the pools' queues informed: the fleet, the engines' metrics, the other routers."""
