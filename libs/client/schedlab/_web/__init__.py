"""`schedlab web`: the platform's pages, from a client of the gateway."""
