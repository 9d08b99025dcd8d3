//! Which values of `static readonly` fields a recording may hold without `--static-values`.
//!
//! A JIT reaches a run-time object only through such a field. So withholding a reference also keeps the object's
//! characters, length and fields from every JIT, and with that from the code.

use jit_ee::{CorInfoType, FieldHandle, JitInfo, ObjectHandle};

use crate::framework::Framework;

/// Whether `content`, which is part of `field`, may have come from the program's environment, files or input.
pub(crate) fn may_be_private(info: JitInfo, framework: &Framework, field: FieldHandle, content: &[u8]) -> bool {
    let is_in_image = info.get_array_initialization_data(field, 1) != 0;
    if is_in_image {
        return false;
    }
    let owner = info.get_field_class(field);
    let is_frameworks = framework.has(info.get_class_assembly_name(owner));
    match info.get_field_type(field, owner) {
        (CorInfoType::BOOL, _) => false,
        // A named constant, such as `TimeSpan.Zero`. The framework's other numbers include settings and random seeds.
        (CorInfoType::VALUECLASS, class) => !(is_frameworks && class == owner),
        (CorInfoType::CLASS | CorInfoType::STRING, _) => {
            let Ok(object) = content.try_into().map(u64::from_le_bytes).map(ObjectHandle) else { return true };
            // What is both frozen and immutable is a literal, a type or something empty.
            !(object.is_null() || is_frameworks && !object.is_movable() && info.is_object_immutable(object))
        }
        _ => true,
    }
}
