mod cluster;
mod disconnect;
mod launches;
