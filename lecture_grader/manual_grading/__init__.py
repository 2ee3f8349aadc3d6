"""`lecture-utils mark`: a local web application in which markers enter marks and comments.

A request passes from the browser code in `page/` through `protocol.MarkingSocket` to that page's
`session.GradingSession`, which reads and writes through the server's one `catalog.Catalog`.
"""
