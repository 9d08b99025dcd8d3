//! `newobj`: of a class, a struct, a string or a delegate.

use jit_ee::{ClassFlags, ClassHandle, Token};

use super::{CallOpcode, CallSite};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::stack::{Item, Known};
use crate::import::types::Ty;
use crate::ir::{Base, Call, CallFlags, Callee, Value};

impl<'a> Importer<'_, 'a, '_> {
    pub(in crate::import) fn import_new(&mut self, token: Token) -> Result<()> {
        let mut site = CallSite::new(CallOpcode::New);
        self.resolve_call(&mut site, token)?;
        let class = site.token.class;
        let flags = site.info.class_flags;
        if !site.info.sig.has_this() || flags.contains(ClassFlags::INTERFACE) {
            return Err(Error::BadCode("newobj of something that is no constructor"));
        }
        let position = self.top(site.info.sig.arg_count.into())?;
        if flags.contains(ClassFlags::ARRAY) {
            self.new_multidimensional_array(&site.token, site.info.sig.arg_count)
        } else if flags.contains(ClassFlags::VAR_OBJ_SIZE) {
            self.new_string(&site)
        } else if flags.contains(ClassFlags::VALUE_CLASS) {
            self.new_struct(&mut site, position)
        } else {
            let handle = self.owner_handle(&site.token)?;
            let object = self.allocate(class, handle);
            self.stack.insert(position, Item::Value(object, Known::Class { class, exact: true }));
            match if flags.contains(ClassFlags::DELEGATE) { self.construct_delegate(&site)? } else { None } {
                Some(known) => self.push(Item::Value(object, known)),
                None => self.call(&mut site).map(|()| self.push_constructed(object, class))?,
            }
            Ok(())
        }
    }

    fn push_constructed(&mut self, object: Value, class: ClassHandle) {
        if !self.frame.ended {
            self.push_new_object(object, class);
        }
    }

    /// A string's constructor takes no `this`, and returns the string.
    fn new_string(&mut self, site: &CallSite) -> Result<()> {
        let mut signature = self.signature(&site.info.sig)?;
        signature.params.remove(0);
        signature.has_this = false;
        signature.result = Ty::REF;
        self.emit_call(Call::new(Callee::Method(site.info.method), CallFlags::empty()), &signature, None, &[])?;
        let string = self.pop_value()?;
        self.push_constructed(string, site.token.class);
        Ok(())
    }

    fn new_struct(&mut self, site: &mut CallSite<'a>, position: usize) -> Result<()> {
        let ty = self.class_type(site.token.class)?;
        let (place, address) = self.addressable_temporary(ty);
        let Base::Local(local) = place.base else { unreachable!("a temporary is a local") };
        self.address_taken.remove(local);
        self.clear(place, ty);
        self.address_taken.insert(local);
        self.stack.insert(position, address.into());
        self.call(site)?;
        // A constructor's `this` does not outlive it.
        self.address_taken.remove(local);
        if !self.frame.ended {
            let item = match ty {
                Ty::Struct(ty) => self.take_temporary(ty, local),
                Ty::Scalar(_) => self.read(place, ty),
            };
            self.push(item);
        }
        Ok(())
    }
}
