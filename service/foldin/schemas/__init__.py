"""The shapes of requests, options and answers, for the routes and the commands alike."""
