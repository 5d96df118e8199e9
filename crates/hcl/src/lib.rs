//! The HCL2 evaluator and the HCL1 reader.
