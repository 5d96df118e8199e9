//! Text to a job: decoding, defaults and validation.
