//! End-to-end tests, in one binary so that they link once.

mod applications;
mod browser;
mod fabric;
mod figures;
mod importing;
mod lab_first_run;
mod lab_runtimes;
mod lab_sites;
mod lab_stacks;
mod lab_study;
mod lab_survival;
mod lab_sweep;
mod lab_trust;
mod lab_tuning;
mod living;
mod local;
mod mishaps;
mod nightly;
mod pages;
mod planning;
mod publishing;
mod stacks;
mod support;
mod turns;
