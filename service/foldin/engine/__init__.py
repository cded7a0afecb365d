"""The live state, the writer, training and access: everything between HTTP and SQL."""
