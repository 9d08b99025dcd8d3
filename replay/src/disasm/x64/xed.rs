//! The rest of APX, such as three-operand forms, `push2` and `ccmp`, read by Intel's XED.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::Once;

use xed_sys::*;

const MAX_LENGTH: usize = 15;

/// The length and the Intel syntax of the instruction at the start of `bytes`.
pub fn decode(bytes: &[u8]) -> Option<(usize, String)> {
    static TABLES: Once = Once::new();
    let mut decoded = MaybeUninit::<xed_decoded_inst_t>::uninit();
    let mut text = [0u8; 256];
    // SAFETY: the tables are set up once, the instruction is cleared before use, and each length is its buffer's.
    let (length, keeps_flags) = unsafe {
        TABLES.call_once(|| xed_tables_init());
        let decoded = decoded.as_mut_ptr();
        xed_decoded_inst_zero(decoded);
        xed_decoded_inst_set_mode(decoded, XED_MACHINE_MODE_LONG_64, XED_ADDRESS_WIDTH_64b);
        if xed_decode(decoded, bytes.as_ptr(), bytes.len().min(MAX_LENGTH) as u32) != XED_ERROR_NONE {
            return None;
        }
        xed_format_context(
            XED_SYNTAX_INTEL,
            decoded,
            text.as_mut_ptr().cast(),
            text.len() as i32,
            0,
            std::ptr::null_mut(),
            None,
        );
        (xed_decoded_inst_get_length(decoded), xed_decoded_inst_get_attribute(decoded, XED_ATTRIBUTE_APX_NF) != 0)
    };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    // XED's text does not say that an instruction leaves the flags alone.
    Some((length as usize, if keeps_flags { text.replacen(' ', "{nf} ", 1) } else { text.to_owned() }))
}
