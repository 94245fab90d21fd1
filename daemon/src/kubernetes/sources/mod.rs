//! The sources that only a cluster has.

mod external;
mod resource;
mod scrape;

pub use external::External;
pub use resource::Usage;
pub use scrape::PodScrape;
