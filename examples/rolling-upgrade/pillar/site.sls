site:
  listen: 192.0.2.10:80
  # Each member's roster ID, and where its app listens.
  members:
    web1: 192.0.2.11:8080
    web2: 192.0.2.12:8080
