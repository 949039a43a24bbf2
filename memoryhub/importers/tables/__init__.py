"""From the rows of any table to writes: finding the header, the columns and the dates."""
