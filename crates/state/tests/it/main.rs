mod fixture;
mod jobs;
mod nodes;
mod properties;
mod restore;
mod steps;
