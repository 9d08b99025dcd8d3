; Assembly listing for method T:X():int (FullOpts)
; Emitting BLENDED_CODE for generic X64 + VEX + EVEX on Unix
; FullOpts code
; optimized code
; rsp based frame
; partially interruptible
; No PGO data

G_M000_IG01:                ;; offset=0x0000
       push     rax
 
G_M000_IG02:                ;; offset=0x0001
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       add      rax, 64
       mov      ecx, dword ptr [rax+0x10]
       lea      edx, [rcx+0x01]
       mov      dword ptr [rax+0x10], edx
       mov      eax, ecx
 
G_M000_IG03:                ;; offset=0x0026
       add      rsp, 8
       ret      
 
; Total bytes of code 43

; Assembly listing for method T:Sx():System.String (FullOpts)
; Emitting BLENDED_CODE for generic X64 + VEX + EVEX on Unix
; FullOpts code
; optimized code
; rbp based frame
; partially interruptible
; No PGO data

G_M000_IG01:                ;; offset=0x0000
       push     rbp
       mov      rbp, rsp
 
G_M000_IG02:                ;; offset=0x0004
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       cmp      dword ptr [rax], 24
       jle      SHORT G_M000_IG05
       mov      rdi, gword ptr [rax+0x08]
       mov      rax, bword ptr [rdi+0xC0]
       test     rax, rax
       je       SHORT G_M000_IG05
 
G_M000_IG03:                ;; offset=0x002F
       mov      rax, gword ptr [rax+0x10]
 
G_M000_IG04:                ;; offset=0x0033
       pop      rbp
       ret      
 
G_M000_IG05:                ;; offset=0x0035
       mov      edi, 24
       call     CORINFO_HELP_GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED
       jmp      SHORT G_M000_IG03
 
; Total bytes of code 65

; Assembly listing for method T:K(int) (FullOpts)
; Emitting BLENDED_CODE for generic X64 + VEX + EVEX on Unix
; FullOpts code
; optimized code
; rbp based frame
; partially interruptible
; No PGO data

G_M000_IG01:                ;; offset=0x0000
       push     rbp
       push     rbx
       push     rax
       lea      rbp, [rsp+0x10]
       mov      ebx, edi
 
G_M000_IG02:                ;; offset=0x000A
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       add      rax, 60
       mov      dword ptr [rax+0x10], ebx
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       cmp      dword ptr [rax], 24
       jle      SHORT G_M000_IG05
       mov      rdi, gword ptr [rax+0x08]
       mov      rax, bword ptr [rdi+0xC0]
       test     rax, rax
       je       SHORT G_M000_IG05
 
G_M000_IG03:                ;; offset=0x0052
       xor      rcx, rcx
       mov      gword ptr [rax+0x10], rcx
 
G_M000_IG04:                ;; offset=0x0058
       add      rsp, 8
       pop      rbx
       pop      rbp
       ret      
 
G_M000_IG05:                ;; offset=0x005F
       mov      edi, 24
       call     CORINFO_HELP_GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED
       jmp      SHORT G_M000_IG03
 
; Total bytes of code 107

; Assembly listing for method T:Cx(int):long (FullOpts)
; Emitting BLENDED_CODE for generic X64 + VEX + EVEX on Unix
; FullOpts code
; optimized code
; rbp based frame
; fully interruptible
; No PGO data

G_M000_IG01:                ;; offset=0x0000
       push     rbp
       push     r15
       push     r14
       push     r13
       push     rbx
       lea      rbp, [rsp+0x20]
       mov      ebx, edi
 
G_M000_IG02:                ;; offset=0x000F
       xor      r15d, r15d
       test     ebx, ebx
       jle      G_M000_IG06
 
G_M000_IG03:                ;; offset=0x001A
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       cmp      dword ptr [rax], 25
       jle      SHORT G_M000_IG08
       mov      rdi, gword ptr [rax+0x08]
       mov      r14, bword ptr [rdi+0xC8]
       test     r14, r14
       je       SHORT G_M000_IG08
 
G_M000_IG04:                ;; offset=0x0045
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       add      rax, 60
       movsxd   r13, dword ptr [rax+0x10]
       mov      rdi, 0x7FD8664A0D68
       mov      rax, 0x7FD866D014B0
       call     rax
       add      rax, 64
       movsxd   rax, dword ptr [rax+0x14]
       align    [0 bytes for IG05]
 
G_M000_IG05:                ;; offset=0x0081
       mov      rcx, qword ptr [r14+0x58]
       lea      rdx, [rcx+0x01]
       mov      qword ptr [r14+0x58], rdx
       add      r15, rcx
       add      r15, r13
       add      r15, rax
       dec      ebx
       jne      SHORT G_M000_IG05
 
G_M000_IG06:                ;; offset=0x009A
       mov      rax, r15
 
G_M000_IG07:                ;; offset=0x009D
       pop      rbx
       pop      r13
       pop      r14
       pop      r15
       pop      rbp
       ret      
 
G_M000_IG08:                ;; offset=0x00A6
       mov      edi, 25
       call     [CORINFO_HELP_GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED]
       mov      r14, rax
       jmp      SHORT G_M000_IG04
 
; Total bytes of code 182

