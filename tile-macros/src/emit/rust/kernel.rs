//! Prints a `CustomKernel` as the struct of its arguments.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::Library;
use crate::emit::cuda::kernel::FILE_MARK;
use crate::emit::cuda::names;
use crate::parse::{Header, text_of};
use crate::plan::Spec;
use crate::plan::kernel::{Argument, ArgumentType, KernelPlan, Text};

pub(super) fn item(library: &Library, spec: &Spec, plan: &KernelPlan, cuda: &str) -> TokenStream {
    let Header { attributes, visibility, name, .. } = &super::docs::documented(spec);
    let (text, entry, source) = (spec.header.text(), names::item(spec), source(plan, cuda));
    let (threads, shared_bytes) = (plan.threads, plan.shared_bytes());
    let architectures = plan.architectures().into_iter().map(|architecture| library.architecture(architecture));
    let fields = plan.arguments.iter().map(|argument| field(library, argument));
    let bind = bind(library, &plan.arguments);
    let [borrowed, owned] = [quote!(<'a>), quote!(<'static>)].map(|lifetime| plan.borrows().then_some(lifetime));
    quote! {
        #attributes #visibility struct #name #borrowed { #(#fields,)* }

        #[allow(deprecated)]
        impl #name #owned {
            /// The CUDA source.
            pub const CUDA: &'static ::core::primitive::str = #source;
            /// The threads of a block.
            pub const THREADS: ::core::primitive::usize = #threads;
            /// The shared memory of a block.
            pub const SHARED_BYTES: ::core::primitive::usize = #shared_bytes;

            /// Compiles the kernel for the device, or takes it from the cache.
            pub fn load(device: &#library::Device) -> #library::Result<#library::CustomKernel<Self>> {
                #library::__private::load_custom(device)
            }
        }

        #[allow(deprecated)]
        impl #library::__private::CustomSpec for #name #owned {
            type Arguments<'a> = #name #borrowed;
            const NAME: &'static ::core::primitive::str = #text;
            const SOURCE: &'static ::core::primitive::str = Self::CUDA;
            const ENTRY: &'static ::core::primitive::str = #entry;
            const THREADS: ::core::primitive::usize = Self::THREADS;
            const SHARED_BYTES: ::core::primitive::usize = Self::SHARED_BYTES;
            const ARCHITECTURES: &'static [#library::Architecture] = &[#(#architectures),*];
            #bind
        }
    }
}

/// The source as an expression, with `include_str!` in the place of each file.
fn source(plan: &KernelPlan, cuda: &str) -> TokenStream {
    let mut files = plan.helpers.iter().chain([&plan.body]).filter_map(|code| match &code.text {
        Text::Inline(_) => None,
        Text::File(path, span) => Some(quote_spanned!(*span=> ::core::include_str!(#path),)),
    });
    let pieces = cuda.split(FILE_MARK).map(|text| {
        let (text, file) = (Literal::string(text), files.next());
        quote!(#text, #file)
    });
    quote!(::core::concat!(#(#pieces)*))
}

fn field(library: &Library, Argument { docs, name, element, ty }: &Argument) -> TokenStream {
    let element = library.element(*element);
    let ty = match *ty {
        ArgumentType::Scalar => element,
        ArgumentType::Slice { writable: false } => quote!(#library::Slice<'a, #element>),
        ArgumentType::Slice { writable: true } => quote!(#library::SliceMut<'a, #element>),
        ArgumentType::Matrix { writable, order } => {
            let (view, order) = (if writable { quote!(MatrixMut) } else { quote!(Matrix) }, library.order(order));
            quote!(#library::#view<'a, #element, #order>)
        }
    };
    let default = format!("What the body calls `{}`.", names::variable(&text_of(name)));
    let docs = if docs.is_empty() { &[default][..] } else { docs };
    quote!(#(#[doc = #docs])* pub #name: #ty)
}

fn bind(library: &Library, arguments: &[Argument]) -> TokenStream {
    let private = quote!(#library::__private);
    let slots = arguments.iter().map(|Argument { name, ty, .. }| match ty {
        ArgumentType::Scalar => quote!(#private::scalar_slot(arguments.#name)),
        _ => quote!(#private::View::slot(&arguments.#name)),
    });
    // An empty struct has a size in C++.
    let padding = arguments.is_empty().then(|| quote!([0; 8]));
    let operands =
        arguments.iter().filter(|argument| argument.ty != ArgumentType::Scalar).map(|Argument { name, .. }| {
            let text = text_of(name);
            quote!(#private::View::lend(&mut arguments.#name, #text))
        });
    quote! {
        #[allow(unused_mut, unused_variables)]
        fn bind(
            mut arguments: Self::Arguments<'_>,
            launch: impl ::core::ops::FnOnce(&[#private::Slot], &[#private::LaunchOperand<'_>]) -> #library::Result<()>,
        ) -> #library::Result<()> {
            launch(&[#(#slots,)* #padding], &[#(#operands),*])
        }
    }
}
