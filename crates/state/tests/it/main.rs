mod fixture;
mod jobs;
mod node_evals;
mod nodes;
mod properties;
mod restore;
mod steps;
