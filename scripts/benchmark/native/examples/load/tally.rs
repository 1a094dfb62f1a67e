//! Hands out requests until the time is up, and keeps the score.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::{Request, Workload};

/// How long after the end the last replies may take.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Tally {
    requests: Vec<Request>,
    serials: std::ops::Range<usize>,
    duration: Duration,
    started: Instant,
    /// Of the right replies.
    latencies: Vec<Duration>,
    wrong: usize,
    first_wrong: Option<String>,
}

/// A request in flight.
pub(crate) struct Sent {
    pub(crate) serial: usize,
    at: Instant,
}

#[derive(Serialize)]
pub(crate) struct Report {
    right: usize,
    wrong: usize,
    first_wrong: Option<String>,
    seconds: f64,
    p50_seconds: Option<f64>,
    p99_seconds: Option<f64>,
}

impl Tally {
    pub(crate) fn new(workload: &Workload, requests: Vec<Request>) -> Self {
        Self {
            requests,
            serials: workload.first_serial..workload.first_serial + workload.most_calls,
            duration: Duration::from_secs_f64(workload.seconds),
            started: Instant::now(),
            latencies: Vec::new(),
            wrong: 0,
            first_wrong: None,
        }
    }

    /// Starts the clock, and returns the longest that the run may take.
    pub(crate) fn start(&mut self) -> Duration {
        self.started = Instant::now();
        self.duration + TIMEOUT
    }

    /// Appends the next request, unless the run is over.
    pub(crate) fn next(&mut self, output: &mut Vec<u8>) -> Option<Sent> {
        let at = Instant::now();
        let serial = self.serials.next().filter(|_| at - self.started < self.duration)?;
        self.request(serial).write(serial, output);
        Some(Sent { serial, at })
    }

    /// `is_delivered` is the transport's own verdict, such as a status of 2xx.
    pub(crate) fn record(&mut self, sent: Sent, is_delivered: bool, reply: &[u8]) {
        let latency = sent.at.elapsed();
        if is_delivered && self.request(sent.serial).accepts(reply) {
            self.latencies.push(latency);
        } else {
            self.wrong += 1;
            self.first_wrong.get_or_insert_with(|| String::from_utf8_lossy(reply).into_owned());
        }
    }

    pub(crate) fn report(&mut self) -> Report {
        let seconds = self.started.elapsed().as_secs_f64();
        self.latencies.sort_unstable();
        let right = self.latencies.len();
        let percentile = |rank: usize| self.latencies.get(right * rank / 100).map(Duration::as_secs_f64);
        let (p50_seconds, p99_seconds) = (percentile(50), percentile(99));
        Report { right, wrong: self.wrong, first_wrong: self.first_wrong.take(), seconds, p50_seconds, p99_seconds }
    }

    fn request(&self, serial: usize) -> &Request {
        &self.requests[serial % self.requests.len()]
    }
}
