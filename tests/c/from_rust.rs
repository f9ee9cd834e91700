//! Calls the shared library from Rust, with declarations of its own.

use std::ffi::{c_void, CStr};
use std::mem::size_of_val;
use std::os::raw::c_char;
use std::ptr::{null, null_mut};

#[repr(C)]
struct Memory(*const c_void, usize);

#[repr(C)]
struct Error(i32, [c_char; 252]);

type Handle = *mut c_void;

extern "C" {
    fn rnnkit_config_create(
        scalar: i32,
        cell: *const c_char,
        input_size: i64,
        hidden_size: i64,
        config: *mut Handle,
        error: *mut Error,
    ) -> i32;
    fn rnnkit_config_free(config: Handle);
    fn rnnkit_stream_open(
        config: Handle,
        params: Memory,
        options: *const c_void,
        stream: *mut Handle,
        error: *mut Error,
    ) -> i32;
    fn rnnkit_stream_process(
        stream: Handle,
        steps: i64,
        x: Memory,
        y: Memory,
        side_inputs: *const Memory,
        side_input_count: usize,
        error: *mut Error,
    ) -> i32;
    fn rnnkit_stream_free(stream: Handle);
}

fn memory(values: &mut [f64]) -> Memory {
    Memory(values.as_mut_ptr().cast(), size_of_val(values))
}

fn main() {
    const DOUBLE: i32 = 2;
    let (mut params, mut x, mut y) = ([0.5, -0.75, 0.125, 0.25], [1.0, -2.0, 3.0], [0.0; 3]);
    let (mut config, mut stream, mut error) = (null_mut(), null_mut(), Error(0, [0; 252]));
    unsafe {
        let cell = b"rnn_tanh\0".as_ptr().cast();
        assert_eq!(rnnkit_config_create(DOUBLE, cell, 1, 1, &mut config, &mut error), 0);
        let weights = memory(&mut params);
        assert_eq!(rnnkit_stream_open(config, weights, null(), &mut stream, &mut error), 0);
        rnnkit_config_free(config);
        let mut process = |steps| {
            let (from, to) = (memory(&mut x), memory(&mut y));
            rnnkit_stream_process(stream, steps, from, to, null(), 0, &mut error)
        };
        assert_eq!((process(3), process(4)), (0, 1));
        assert_eq!(CStr::from_ptr(error.1.as_ptr()).to_bytes(), b"x has 24 bytes, but needs 32");
        rnnkit_stream_free(stream);
    }

    let [w_ih, w_hh, b_ih, b_hh] = params;
    let mut h = 0.0;
    for (value, result) in x.iter().zip(y) {
        h = (w_ih * value + b_ih + w_hh * h + b_hh).tanh();
        assert!((result - h).abs() < 1e-14, "{} is not {}", result, h);
    }
}
