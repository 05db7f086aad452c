//! The report, the page and the CSV, of an experiment in which everyone writes markup.

mod hostile;
mod pages;
mod reports;
mod server;
