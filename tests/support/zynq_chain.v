// A Zynq's JTAG chain behind a cable, and the two primitives that JTAGBone needs.

module tap #(parameter IR_BITS = 4, parameter READ_ID = 0, parameter [31:0] ID = 0) (
    input tck, tms, tdi, user_tdo,
    output reg tdo,
    output reset, capture, shift
);
    localparam USER1 = 2;
    localparam RESET = 0, IDLE = 1, SELECT = 2, CAPTURE = 3, SHIFT = 4, EXIT1 = 5, PAUSE = 6,
               EXIT2 = 7, UPDATE = 8;
    reg [3:0] state = RESET;
    reg on_ir = 0;  // Which of the two columns of states.
    reg [IR_BITS-1:0] instruction = READ_ID;
    reg [31:0] bits;
    wire [5:0] length = on_ir ? IR_BITS : instruction == READ_ID ? 32 : 1;

    // Whatever the instruction: the worst that the fabric may see.
    assign reset = state == RESET;
    assign capture = state == CAPTURE && !on_ir;
    assign shift = state == SHIFT && !on_ir;

    always @(posedge tck) case (state)
        RESET: begin instruction <= READ_ID; state <= tms ? RESET : IDLE; end
        IDLE, UPDATE: begin
            if (state == UPDATE && on_ir) instruction <= bits;
            on_ir <= 0;
            state <= tms ? SELECT : IDLE;
        end
        SELECT: if (!tms) state <= CAPTURE; else if (on_ir) state <= RESET; else on_ir <= 1;
        CAPTURE: begin
            bits <= on_ir ? 1 : instruction == READ_ID ? ID : 0;
            state <= tms ? EXIT1 : SHIFT;
        end
        SHIFT: begin bits <= bits >> 1 | tdi << length - 1; state <= tms ? EXIT1 : SHIFT; end
        EXIT1: state <= tms ? UPDATE : PAUSE;
        PAUSE: state <= tms ? EXIT2 : PAUSE;
        EXIT2: state <= tms ? UPDATE : SHIFT;
    endcase

    always @(negedge tck) tdo <= !on_ir && instruction == USER1 ? user_tdo : bits[0];
endmodule

// Takes a letter of OpenOCD's remote_bitbang protocol in each cycle, so TCK is a third of `clk`.
// Besides, "!" presses the reset button, and "H" to "h" is another master's hold on the bus.
module zynq_chain (
    input clk, valid,
    input [7:0] letter,
    output reg answer_valid, button, hold,
    output reg [7:0] answer
);
    reg tck = 0, tms = 0, tdi = 0;
    wire between, tdo, user_tdo, reset, capture, shift;

    tap #(4, 4'b1110, 32'h4ba00477) arm (
        .tck(tck), .tms(tms), .tdi(tdi), .user_tdo(1'b0), .tdo(between)
    );
    tap #(6, 6'b001001, 32'h23731093) fabric (
        tck, tms, between, user_tdo, tdo, reset, capture, shift
    );

    always @(posedge clk) begin
        if (valid && letter >= "0" && letter <= "7") {tck, tms, tdi} <= letter[2:0];
        if (valid && (letter == "H" || letter == "h")) hold <= letter == "H";
        button <= valid && letter == "!";
        answer_valid <= valid && letter == "R";
        answer <= "0" + tdo;
    end
endmodule

module BSCANE2 #(parameter JTAG_CHAIN = 1) (
    output RESET, CAPTURE, SHIFT, UPDATE, TCK, TMS, TDI,
    input TDO
);
    assign {RESET, CAPTURE, SHIFT} = {sim.chain.reset, sim.chain.capture, sim.chain.shift};
    assign {TCK, TMS, TDI} = {sim.chain.tck, sim.chain.tms, sim.chain.between};
    assign sim.chain.user_tdo = TDO;
endmodule

module FDPE #(parameter INIT = 1) (input PRE, CE, C, D, output reg Q);
    initial Q = INIT;
    always @(posedge C or posedge PRE) if (PRE) Q <= 1; else if (CE) Q <= D;
endmodule
