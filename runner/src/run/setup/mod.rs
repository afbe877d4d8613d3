//! Getting started: a first matrix, and images to put in it.

pub mod image;
pub mod init;
mod mpis;
mod survey;
