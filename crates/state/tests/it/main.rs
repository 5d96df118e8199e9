mod fixture;
mod jobs;
mod nodes;
mod steps;
