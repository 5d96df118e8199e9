//! Flow-controlled streams between agents, over one HTTP/2 connection.
