"""Tables as people save them: finding the header, the roles of the columns, and their kinds."""
